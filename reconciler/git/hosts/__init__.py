"""The APIs of GitHub, GitLab and Gitea, for the daemon's commit statuses and for `slurmcd comment`."""
