"""All that differs between kinds of data. The rest of the core asks the task's objective, and never which it is."""
