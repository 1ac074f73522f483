"""Visual representations: what is measured in the pixels."""
