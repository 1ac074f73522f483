"""Turns kept results into tables, rankings, plots and the HTML report."""
