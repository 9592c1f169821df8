"""Figure style, figures, tables and the HTML report."""
