"""Times the product as users call it. See docs/performance.md."""
