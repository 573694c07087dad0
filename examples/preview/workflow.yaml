# A GitHub Actions workflow that comments on a pull request with the plan it would cause.
# Copy it to .github/workflows/. The runner needs moorline on its PATH, and a way to the cluster.
name: preview
on:
  pull_request:
    paths: ["apps/shop/**"]
permissions:
  contents: read
  pull-requests: write
jobs:
  preview:
    # A fork gets no secrets, and must not run on your runner.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Plan
        env:
          # A kubeconfig for the account in access.yaml.
          PREVIEW_KUBECONFIG: ${{ secrets.PREVIEW_KUBECONFIG }}
        run: |
          umask 077
          export KUBECONFIG="$RUNNER_TEMP/kubeconfig"
          printf '%s\n' "$PREVIEW_KUBECONFIG" >"$KUBECONFIG"
          # 2 means that there are changes; only 1 is a failure.
          moorline preview ks/shop -n shop --from . -o markdown >"$RUNNER_TEMP/plan.md" || [ $? -eq 2 ]
      - name: Comment
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.html_url }}
        run: gh pr comment "$PULL_REQUEST" --body-file "$RUNNER_TEMP/plan.md" --edit-last --create-if-none
