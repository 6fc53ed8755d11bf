# shellcheck shell=bash
# What the guide to rolling out has made.
ambit compile agent.ambit -o agent.ambc --expires 2091-01-31
ssh-keygen -q -t ed25519 -N '' -f ~/release-key
ssh-keygen -q -Y sign -n ambit -f ~/release-key agent.ambc
echo "ci@example.com $(cat ~/release-key.pub)" > signers
: > revoked
