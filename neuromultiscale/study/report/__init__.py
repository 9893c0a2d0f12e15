"""`report.html`: one offline file for a reader."""
