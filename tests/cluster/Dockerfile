# The images that the cluster tests run beside Automat's own.

FROM scratch AS pause
COPY --from=machine /catatonit /
ENTRYPOINT ["/catatonit", "-P"]

FROM debian:trixie-slim AS sample
RUN apt-get update && apt-get install --yes --no-install-recommends busybox catatonit postgresql-client
COPY sample.sh /
USER 1000
ENTRYPOINT ["catatonit", "--", "/sample.sh"]

FROM debian:trixie-slim AS identity-provider
RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
    jq liblemonldap-ng-portal-perl libconvert-pem-perl libcrypt-jwt-perl libcrypt-openssl-bignum-perl \
    libemail-address-xs-perl libemail-date-format-perl libemail-sender-perl libgd-securityimage-perl libio-string-perl \
    libmime-tools-perl libplack-perl libstring-random-perl libunicode-string-perl
COPY identity-provider.sh /
ENTRYPOINT ["/identity-provider.sh"]
