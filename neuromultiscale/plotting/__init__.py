"""Arrays to matplotlib figures. Nothing here needs a display."""
