"""The one front end for feature specs, which says what to take from each record."""
