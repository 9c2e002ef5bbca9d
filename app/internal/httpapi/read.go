package httpapi

import (
	"cmp"
	"net/http"
	"net/url"
	"strconv"

	"github.com/leadcron/leadcron/app/apitype"
)

func (r Role) replica() apitype.Replica {
	self := apitype.Replica{Identity: r.Elector.Identity(), Role: r.Elector.Role(), Leader: r.Elector.Leader()}
	if term := r.Candidate.Context(); term.IsLeader() {
		self.IsLeader, self.Leader, self.Term = true, self.Identity, term.Term()
	}
	return self
}

func (a *api) leader(w http.ResponseWriter, r *http.Request) error {
	role, err := a.findRole(r.URL.Query().Get("role"))
	if err != nil {
		return err
	}
	self, status := role.replica(), http.StatusServiceUnavailable
	if self.IsLeader {
		status = http.StatusOK
	}
	reply(w, status, self)
	return nil
}

// info answers as Spring Cloud Kubernetes does.
func (a *api) info(w http.ResponseWriter, _ *http.Request) {
	type election struct {
		LeaderID string `json:"leaderId"`
		Role     string `json:"role,omitempty"`
		IsLeader *bool  `json:"isLeader,omitempty"`
	}
	info := election{LeaderID: "Unknown"}
	if self := a.Roles[0].replica(); self.Leader != "" {
		info = election{self.Leader, self.Role, &self.IsLeader}
	}
	reply(w, http.StatusOK, map[string]election{"leaderElection": info})
}

func (a *api) timeZone(w http.ResponseWriter, _ *http.Request) error {
	reply(w, http.StatusOK, map[string]string{"zone": a.TimeZone().String()})
	return nil
}

// limitIn returns a query's limit, or 0 if it has none.
func limitIn(parameters url.Values) (int, error) {
	given := parameters.Get("limit")
	limit, err := strconv.Atoi(cmp.Or(given, "0"))
	if err != nil || limit < 0 {
		return 0, refuse(http.StatusBadRequest, "limit %.40q is not a number from 0 up", given)
	}
	return limit, nil
}
