"""Table, queue, blobs and secrets: embedded and Azure."""
