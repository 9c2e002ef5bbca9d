package programs

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
)

func TestTenantsAreServedThroughAFollowerAndAFailover(t *testing.T) {
	t.Parallel()
	if lines := strings.Count(read(t, "examples/tenants/main.go"), "\n"); lines >= 100 {
		t.Errorf("the example has %d lines", lines)
	}
	dir := t.TempDir()
	first := example(t, "tenants", dir, "-listen", "127.0.0.1:0")
	first.Await(t, "sent invoices")
	inOrder(t, first, "exported usage", "sent invoices")
	second := example(t, "tenants", dir, "-listen", "127.0.0.1:0")
	address := strings.TrimPrefix(second.Await(t, "listening on").Text, "listening on ")
	call := func(method, path string, form url.Values, want int) {
		t.Helper()
		request, err := http.NewRequestWithContext(t.Context(), method, "http://"+address+path+"?"+form.Encode(), nil)
		if err != nil {
			t.Fatal(err)
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if response.StatusCode != want {
			t.Fatalf("%s %s gave %s", method, path, response.Status)
		}
	}

	form := url.Values{"report": {"TZ=Europe/Berlin * * * * * *"}, "trial": {"1s"}}
	call("PUT", "/tenants/no*name", form, http.StatusBadRequest)
	call("PUT", "/tenants/acme", form, http.StatusOK)
	first.Await(t, "report for acme")
	first.Await(t, "alert:", `"job":"trial-acme"`, "acme has no credit card")
	first.Stop(t)
	second.Await(t, "report for acme")
	call("DELETE", "/tenants/acme/report", nil, http.StatusOK)
	call("DELETE", "/tenants/nobody/report", nil, http.StatusBadRequest)
	if alerts := len(first.Find("alert:")) + len(second.Find("alert:")); alerts != 1 {
		t.Errorf("there were %d alerts", alerts)
	}
}
