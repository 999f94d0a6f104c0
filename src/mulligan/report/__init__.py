"""The HTML report, with the charts, templates and styles that the pages share."""
