- id: smellscan
  name: smellscan
  description: Blocks a commit for the defects that it introduces
  entry: smellscan check --listed-files
  language: python
  # The whole project is scanned. These few names only tell `--all-files` from a staged change.
  files: ^[^/-][^/]*$
  # A commit that only deletes files can break others.
  always_run: true
  require_serial: true
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: "3.2.0"
