FROM --platform=$BUILDPLATFORM golang:1.26-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags="-s -w -X main.version=$VERSION" -o /out/leadcron ./cmd/leadcron
RUN mkdir /out/state

# Alpine has a shell for command jobs, and root certificates for HTTP jobs.
FROM alpine:3.22
COPY --from=build /out/leadcron /usr/local/bin/leadcron
# The file backend's default directory, ready for a volume.
COPY --from=build --chown=65532:65532 /out/state /etc/leadcron/.leadcron
WORKDIR /etc/leadcron
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["leadcron"]
CMD ["run"]
