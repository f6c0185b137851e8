"""Arrays and text in; listings, tables, figures and pages out."""
