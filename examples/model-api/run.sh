#!/bin/sh
# Usage: run.sh [AMBIT-RUN-OPTION...]
# Runs agent.py under agent.ambit against model.py, in a network of their own with no way out.
# Needs ambit, ambit-run, ip, openssl and python3 on PATH.
set -eu
here=$(cd "$(dirname "$0")" && pwd)

if [ "${1-}" != --in-own-network ]; then
    [ "$(id -u)" -eq 0 ] && exec unshare --mount --net sh "$0" --in-own-network "$@"
    exec unshare --mount --net --map-current-user --keep-caps sh "$0" --in-own-network "$@"
fi
shift

work=$(mktemp -d)
model=
trap '[ -z "$model" ] || kill "$model"; rm -rf "$work"' EXIT

# The stand-in for api.example.com. With a real API, only the last step remains.
ip link set lo up
ip address add 192.0.2.10 dev lo
echo "192.0.2.10 api.example.com" > "$work/hosts"
chmod 644 "$work/hosts"
mount --bind "$work/hosts" /etc/hosts
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=model \
    -addext subjectAltName=DNS:api.example.com -keyout "$work/tls.key" -out "$work/tls.pem" \
    2> /dev/null
export SSL_CERT_FILE="$work/tls.pem"
echo "sk-real-$(openssl rand -hex 16)" > "$work/api-key"
mkfifo "$work/served"
python3 "$here/model.py" 192.0.2.10 "$work/tls.pem" "$work/tls.key" "$work/api-key" \
    > "$work/served" &
model=$!
exec 3< "$work/served"
read -r _ <&3

ambit compile "$here/agent.ambit" -o "$work/agent.ambc"
setpriv --ambient-caps=-all ambit-run "$@" --set agent="$here" \
    --secret MODEL_API_KEY="$work/api-key" "$work/agent.ambc" -- python3 "$here/agent.py"

kill "$model"
model=
echo "What the API served:"
sort <&3 | uniq -c
