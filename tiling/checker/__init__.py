"""Judges hand-written tilings: `check`, `sweep` and `locate`."""
