"""Azure Tables, Queues, Blobs and Key Vault."""
