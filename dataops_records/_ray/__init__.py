"""The Datasource and the Datasink behind `dataops_records.ray`."""
