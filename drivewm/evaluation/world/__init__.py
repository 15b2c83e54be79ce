"""The measures of `drivewm eval world`, one module for each."""
