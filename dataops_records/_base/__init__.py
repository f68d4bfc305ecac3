"""What every other folder uses: argument checks, errors, progress bars and limits."""
