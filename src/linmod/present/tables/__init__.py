"""Models side by side: `layout` decides every cell once, and each format only writes them down."""
