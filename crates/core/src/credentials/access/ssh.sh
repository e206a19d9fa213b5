# Git runs this in place of ssh. It gives ssh the key of the longest prefix that the repository is
# under, and no other. The files are beside it, and named by their line in `prefixes`.
cd "${0%/*}" || exit

port=22 last=
for argument; do
  [ "$last" = -p ] && port=$argument
  destination=$last last=$argument
done
path=${last#* \'} # from: git-upload-pack '/PATH'
path=${path%\'} path=${path#/} path=${path%/}
target=${destination##*@}:$port/${path%.git}/

grant=none line=0
while IFS= read -r prefix; do
  case $target in "$prefix"*) grant=$line ;; esac
  line=$((line + 1))
done <prefixes

# For each option, ssh takes the first value that it is given.
set -- -o HashKnownHosts=no -o UpdateHostKeys=no -o CheckHostIP=no -o LogLevel=ERROR \
  -o PreferredAuthentications=publickey -o StrictHostKeyChecking=accept-new -o BatchMode=yes "$@"
if [ -e "$grant.identity" ]; then
  set -- -F /dev/null -o IdentitiesOnly=yes -o IdentityAgent=none -o "IdentityFile=$grant.identity" "$@"
elif [ ! -e ambient ]; then
  set -- -F /dev/null -o IdentitiesOnly=yes -o IdentityAgent=none -o IdentityFile=none "$@"
else
  # By itself ssh looks in the home that the user's entry gives, whatever HOME says.
  [ -r "$HOME/.ssh/config" ] && set -- -F "$HOME/.ssh/config" "$@"
  for kind in rsa ecdsa ed25519; do
    [ -r "$HOME/.ssh/id_$kind" ] && set -- -i "$HOME/.ssh/id_$kind" "$@"
  done
fi
if [ -e "$grant.password" ]; then
  export SSH_ASKPASS=./askpass SSH_ASKPASS_REQUIRE=force FURROW_GRANT="$grant"
  set -- -o BatchMode=no "$@"
fi
if [ -e "$grant.known_hosts" ]; then
  exec ssh -o StrictHostKeyChecking=yes -o GlobalKnownHostsFile=/dev/null \
    -o "UserKnownHostsFile=$grant.known_hosts" "$@"
elif [ -e ambient ]; then
  exec ssh -o "UserKnownHostsFile=pinned \"$HOME/.ssh/known_hosts\"" "$@"
fi
exec ssh -o UserKnownHostsFile=pinned "$@"
