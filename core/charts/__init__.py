"""Charts shared by the pages and the HTML report."""
