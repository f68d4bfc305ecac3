"""Makes `python -m dataops_records` the `dataops` command."""

from dataops_records.cli import main

if __name__ == "__main__":
    main()
