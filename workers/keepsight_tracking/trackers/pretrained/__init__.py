"""Trackers on pretrained networks, which need the `deep` extra. Each imports its recipe only when it is used."""
