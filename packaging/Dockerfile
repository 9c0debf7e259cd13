# One static binary in an otherwise empty image. From the repository's root:
#
#   docker build -f packaging/Dockerfile -t sluice:local .

FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH VERSION
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -ldflags "-s -w -X main.version=$VERSION" -o /out/bin/sluice .
# The certificates are for webhooks, collectors and git upstreams. The user's name is for the history.
RUN mkdir -p /out/data /out/etc/sluice /out/etc/ssl/certs \
 && cp policies.toml /out/etc/sluice/ \
 && cp /etc/ssl/certs/ca-certificates.crt /out/etc/ssl/certs/ \
 && echo 'operator:x:65532:65532::/var/lib/sluice:/sbin/nologin' >/out/etc/passwd

FROM scratch
COPY --from=build /out/bin /usr/local/bin
COPY --from=build /out/etc /etc
COPY --from=build --chown=65532:65532 /out/data /var/lib/sluice
# With these in the environment, a command or the live view in the container finds the server.
ENV PATH=/usr/local/bin SLUICE_DB=/var/lib/sluice/sluice.db SLUICE_POLICIES=/etc/sluice/policies.toml SLUICE_LISTEN=:7070 TMPDIR=/var/lib/sluice
USER 65532:65532
VOLUME /var/lib/sluice
EXPOSE 7070
ENTRYPOINT ["sluice"]
CMD ["serve"]
