"""What plots show, computed by mergeable passes in bounded memory. Nothing here draws."""
