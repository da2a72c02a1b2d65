"""From terms and data to columns: learn levels and transforms, freeze them, and encode any batch alone."""
