"""The host side of an operator folder: built against a stand-in for CANN, and called in a child process."""
