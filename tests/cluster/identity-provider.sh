#!/bin/sh
# LemonLDAP::NG, with the settings and the certificate in /settings. Its accounts are "developer" and "admin", each with its name as the password.
set -eu

settings=/var/lib/lemonldap-ng/conf/lmConf-1.json
merged=$(jq --slurp add "$settings" /settings/settings.json)
printf '%s' "$merged" >"$settings"
export LLNG_DEFAULTLOGGER=Lemonldap::NG::Common::Logger::Std
# shellcheck disable=SC2016
exec plackup --env deployment --host 0.0.0.0 --port 9443 \
  --enable-ssl --ssl-key-file /settings/tls.key --ssl-cert-file /settings/tls.crt \
  -MLemonldap::NG::Portal::Main -MLemonldap::NG::Portal::UserDB::Demo -e '
    package Lemonldap::NG::Portal::UserDB::Demo;
    our %demoAccounts = map { $_ => {uid => $_, cn => ucfirst, mail => "$_\@example.com"} } qw(developer admin);
    our %demoGroups = (payments => ["developer"], "platform-admins" => ["admin"]);
    Lemonldap::NG::Portal::Main->run({})'
