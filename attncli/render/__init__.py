"""Results for people: listings, tables, heat maps and reports."""
