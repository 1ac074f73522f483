"""OpenCV's trackers, which need the contrib wheel and so run from an environment of their own.

The scripts `opencv_process.py` and `baseline_service.py` run there, and import nothing of Keepsight.
"""
