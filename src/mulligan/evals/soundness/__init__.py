"""Whether a task's grader can be trusted."""
