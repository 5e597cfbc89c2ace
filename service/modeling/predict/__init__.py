"""From a patient's values to a risk."""
