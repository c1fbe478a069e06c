- id: smellscan
  name: smellscan
  description: Blocks a commit for the defects that it introduces
  entry: smellscan check
  language: python
  # A change in one file can break another, and so can a commit that only deletes files.
  pass_filenames: false
  always_run: true
  require_serial: true
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: "3.2.0"
