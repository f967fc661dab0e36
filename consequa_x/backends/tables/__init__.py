"""Tables of calls, in files or in a database, under column names of the team's own."""
