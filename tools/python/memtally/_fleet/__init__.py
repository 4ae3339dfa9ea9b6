"""Turns many recordings into one data set of Parquet files. docs/fleet.md describes it."""
