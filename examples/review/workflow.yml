# For GitHub Actions: save as .github/workflows/policy.yml, with pipeline.sh as ci/pipeline.sh.
# The runner has Ambit installed. A pull request can edit both files, and anybody with triage rights
# can set a label, so make the security team the code owner of .github/, ci/ and policy/.
name: policy

on:
  pull_request:
    types: [opened, reopened, synchronize, labeled, unlabeled]
  push:
    branches: [main]

permissions:
  contents: read

env:
  OUT: out

jobs:
  review:
    if: github.event_name == 'pull_request'
    runs-on: [self-hosted, ambit]
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - run: ci/pipeline.sh review
        env:
          BASE: origin/${{ github.base_ref }}
          # Only the run that the label starts is accepted: a later push needs the label anew.
          ACCEPT_WIDER: ${{ github.event.action == 'labeled' && github.event.label.name == 'wider-policy-accepted' }}
      - if: always()
        run: if [ -f "$OUT/report.md" ]; then cat "$OUT/report.md" >> "$GITHUB_STEP_SUMMARY"; fi

  release:
    if: github.event_name == 'push'
    runs-on: [self-hosted, ambit]
    environment: release # holds the key, and is open to the main branch alone
    steps:
      - uses: actions/checkout@v4
      - run: ci/pipeline.sh review
        env:
          BASE: HEAD
      - name: Sign, and launch once
        env:
          SIGNING_KEY: ${{ secrets.AMBIT_SIGNING_KEY }}
        run: |
          (umask 077 && printf '%s\n' "$SIGNING_KEY" > "$RUNNER_TEMP/key")
          trap 'rm -f "$RUNNER_TEMP/key"' EXIT
          ci/pipeline.sh sign "$RUNNER_TEMP/key"
          ci/pipeline.sh launch /etc/ambit/trusted-signers agent true
      - uses: actions/upload-artifact@v4
        with:
          name: bundles
          path: out/*.ambc*
