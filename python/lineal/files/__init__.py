"""Reading CSV, TSV, Parquet and Spaeth files, a batch of rows at a time."""
