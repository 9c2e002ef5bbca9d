package config

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/leadcron/leadcron/internal/secret"
)

const mask = "***"

// Redacted returns a copy that is fit to print. It has "***" for the token, the
// DSN, bodies, the values of headers and environment variables, a URL's user,
// password and query, and each argument or URL path that came from a variable
// or a file. In a command, it masks what is named as a secret or is a URL's
// password. Any other secret that is typed there or into a URL's path stays visible.
func (c *Config) Redacted() *Config {
	r := *c
	r.filledSecrets = nil
	r.Leader.DSN, r.HTTP.Token = masked(c.Leader.DSN), masked(c.HTTP.Token)
	r.Jobs, r.Tasks = redactedJobs(c.Jobs), redactedJobs(c.Tasks)
	return &r
}

func redactedJobs(jobs map[string]Job) map[string]Job {
	redacted := make(map[string]Job, len(jobs))
	for name, job := range jobs {
		if job.Command != nil {
			job.Command = job.Command.redacted()
		}
		if job.HTTP != nil {
			job.HTTP = job.HTTP.redacted()
		}
		if job.Kubernetes != nil && job.Kubernetes.Spec != nil {
			job.Kubernetes = job.Kubernetes.redacted()
		}
		redacted[name] = job
	}
	return redacted
}

func (k KubernetesJob) redacted() *KubernetesJob {
	k.Spec = k.Spec.DeepCopy()
	pod := &k.Spec.Template.Spec
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		maskArgs(container.Command)
		maskArgs(container.Args)
		for i, variable := range container.Env {
			container.Env[i].Value = masked(variable.Value)
		}
	}
	return &k
}

func (c Command) redacted() *Command {
	c.Env, c.Args = maskedValues(c.Env), slices.Clone(c.Args)
	for _, i := range c.expanded {
		if i < len(c.Args) {
			c.Args[i] = masked(c.Args[i])
		}
	}
	maskArgs(c.Args)
	return &c
}

// maskArgs changes args in place.
func maskArgs(args []string) {
	secrets := secretsInArgs(args)
	if len(secrets) == 0 {
		return
	}
	var typed secret.Set
	typed.Use(secrets)
	for i, arg := range args {
		args[i] = typed.Mask(arg)
	}
}

func (r Request) redacted() *Request {
	r.Headers, r.Body = maskedValues(r.Headers), masked(r.Body)
	u, err := url.Parse(r.URL)
	if err != nil || r.URL == "" { // it is empty if it has a secret that is absent
		r.URL = mask
		return &r
	}
	user, path := "", u.EscapedPath()
	if u.User != nil {
		user = mask + "@"
	}
	if r.expandedPath {
		path = "/" + mask
	}
	r.URL = strings.TrimSuffix(u.Scheme+"://"+user+u.Host+path+"?"+masked(u.RawQuery), "?")
	return &r
}

// masked leaves an empty secret empty, so that a missing one shows.
func masked(s string) string {
	if s == "" {
		return ""
	}
	return mask
}

func maskedValues(m map[string]string) map[string]string {
	m = maps.Clone(m)
	for key, s := range m {
		m[key] = masked(s)
	}
	return m
}
