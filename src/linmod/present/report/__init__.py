"""One self-contained page about a fit. `sections` gathers what it says, and the templates lay it out."""
