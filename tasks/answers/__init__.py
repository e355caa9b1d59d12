"""From a record's answers to a head's labels and back, where a task's script would grow long."""
