"""Frames from video files, folders of images and cameras."""

from keepsight.sources.folder import ImageFolder
from keepsight.sources.picture import Picture, Pixels
from keepsight.sources.video import VideoFile

__all__ = ["ImageFolder", "Picture", "Pixels", "VideoFile"]
