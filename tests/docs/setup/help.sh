# shellcheck shell=bash
# What the examples in `--help` take for granted.
mkdir main
cp agent.ambit main/
cp -R . /srv/job
cd /srv/job || exit
umoci init --layout layout
umoci new --image layout:latest
umoci insert --rootless --image layout:latest main /main
digest=$(skopeo inspect --format '{{.Digest}}' oci:layout:latest)
printf 'ambit 1\nimage images.example.com/grader@%s\n' "$digest" > grader.ambit
ambit compile agent.ambit -o agent.ambc
ssh-keygen -q -t ed25519 -N '' -f ~/release-key
ssh-keygen -q -Y sign -n ambit -f ~/release-key agent.ambc
echo "ci@example.com $(cat ~/release-key.pub)" > signers
: > revoked
ambit-run --audit audit.jsonl --label agent=a7 agent.ambc -- sh -c 'curl --version; true'
printf 'ambit 1\nuse std/base, std/shell\ndraft /srv/job\n' > ~/draft.ambit
ambit run ~/draft.ambit --changes /tmp/job-changes -- touch .venv notes
ambit run ~/draft.ambit --name agent -- sleep 600 > /dev/null 2>&1 &
for _ in $(seq 300); do ambit ps | grep -q '^agent' && break; sleep 0.1; done
