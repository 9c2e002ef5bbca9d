package config

import (
	"encoding/base64"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/leadcron/leadcron/internal/pgdsn"
	"github.com/leadcron/leadcron/internal/secret"
)

// This file says which texts of a config are secrets.

// minVariableLength is that of the shortest value to take for a secret only because a variable
// holds it. A shorter one is far more often a port, a count or a word such as "prod".
const minVariableLength = 6

// minPathLength is that of the shortest path to take for a secret because its URL is one.
const minPathLength = 16

// maskedKeys are the keys under which the text of a file or a variable is a secret. Of the DSN,
// only the password is, so that errors can name the host.
var maskedKeys = []string{"token", "url", "headers", "body", "command", "env"}

// commonVariables describe the process, and hold no secret.
var commonVariables = []string{"HOME", "PATH", "PWD", "USER", "SHELL", "TMPDIR", "LANG", "TZ", "HOSTNAME", "POD_NAME", "POD_NAMESPACE"}

// Secrets returns the texts that leadcron masks in what it stores, sends and logs. They are the
// token; each file's or variable's text under token, url, headers, body, command and env; the
// value of a header, variable or parameter that is named as a secret; and the passwords in all of those and in the DSN.
func (c *Config) Secrets() []string {
	secrets := slices.Concat(c.filledSecrets, []string{c.HTTP.Token}, passwordsOfDSN(c.Leader.DSN))
	for _, filled := range c.filledSecrets {
		secrets = append(secrets, secret.Within(filled)...)
	}
	for _, job := range slices.AppendSeq(slices.Collect(maps.Values(c.Jobs)), maps.Values(c.Tasks)) {
		if job.Command != nil {
			secrets = append(secrets, job.Command.secrets()...)
		}
		if job.HTTP != nil {
			secrets = append(secrets, job.HTTP.secrets()...)
		}
		if job.Kubernetes != nil && job.Kubernetes.Spec != nil {
			secrets = append(secrets, job.Kubernetes.secrets()...)
		}
	}
	slices.Sort(secrets)
	return slices.DeleteFunc(slices.Compact(secrets), func(text string) bool { return text == "" })
}

// passwordsOfDSN reads it as PostgreSQL does, for which '&' and ';' do not end a keyword's value.
func passwordsOfDSN(dsn string) []string {
	settings, _ := pgdsn.Parse(dsn) // one that does not parse has none
	return append(secret.Within(dsn), settings["password"], settings["sslpassword"])
}

func (c *Command) secrets() (secrets []string) {
	for name, value := range c.Env {
		secrets = append(secrets, secret.InSetting(name, value)...)
	}
	return append(secrets, secretsInArgs(c.Args)...)
}

func secretsInArgs(args []string) (secrets []string) {
	for _, arg := range args {
		// What starts with '$' is a shell's variable, not its value.
		secrets = append(secrets, slices.DeleteFunc(secret.Within(arg), func(text string) bool { return strings.HasPrefix(text, "$") })...)
	}
	return secrets
}

func (r *Request) secrets() []string {
	secrets := slices.Concat(secret.Within(r.URL), secret.Within(r.Body))
	for name, value := range r.Headers {
		secrets = append(secrets, secret.InSetting(name, value)...)
	}
	u, err := url.Parse(r.URL)
	if err != nil {
		return secrets
	}
	if r.expandedPath && len(u.Path) >= minPathLength { // as a chat's webhook, which a reply may repeat without its host
		secrets = append(secrets, u.Path, u.EscapedPath())
	}
	if u.User != nil {
		password, _ := u.User.Password()
		secrets = append(secrets, base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password)))
	}
	return secrets
}

func (k *KubernetesJob) secrets() (secrets []string) {
	pod := &k.Spec.Template.Spec
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		secrets = append(secrets, secretsInArgs(slices.Concat(container.Command, container.Args))...)
		for _, variable := range container.Env {
			secrets = append(secrets, secret.InSetting(variable.Name, strings.ReplaceAll(variable.Value, "$$", "$"))...)
		}
	}
	return secrets
}

// noteSecrets keeps those of the texts that were filled into v which may be secrets. whole is v's text.
func (v value) noteSecrets(fills []fill, whole string) {
	for _, f := range fills {
		switch {
		case !v.holdsSecrets:
		case f.variable == "", secret.IsNamedAsSecret(f.variable):
			v.p.filledSecrets[f.text] = true
		case len(f.text) < minVariableLength, slices.Contains(commonVariables, f.variable):
		case !strings.Contains(originOf(whole), f.text): // errors must be able to name the host
			v.p.filledSecrets[f.text] = true
		}
	}
}

// originOf returns the scheme, host and port of a URL, or "" for other text.
func originOf(text string) string {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Host == "" {
		return ""
	}
	return u.Scheme + "://" + u.Host + "/"
}
