"""From a table to the cohort that is fitted or judged."""
