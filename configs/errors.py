class UserError(Exception):
    """A problem the user can fix. The message gives the cause, the place and the remedy."""
