package mcp

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

const token = "0123456789abcdef"

func TestWhereADoorAgreesToListen(t *testing.T) {
	for _, test := range []struct {
		door Door
		want string // in the address or the error
	}{
		{Door{Address: "7071", Token: token}, "127.0.0.1:7071"},
		{Door{Address: ":7071", Token: token}, "127.0.0.1:7071"},
		{Door{Address: "[::1]:7071", Token: token}, "[::1]:7071"},
		{Door{Address: "0.0.0.0:7071", Token: token}, "in the clear"},
		{Door{Address: "0.0.0.0:7071", Token: token, NoTLS: true}, "0.0.0.0:7071"},
		{Door{Address: "[::]:7071", Token: token, TLSCert: "c", TLSKey: "k"}, "[::]:7071"},
		{Door{Address: "7071", Token: token, TLSCert: "c"}, "go together"},
		{Door{Address: "7071", Token: token, TLSCert: "c", TLSKey: "k", NoTLS: true}, "contradicts"},
		{Door{Address: "70710", Token: token}, "cannot listen"},
		{Door{Address: "7071", Token: "short"}, "at least 16"},
		{Door{Address: "7071", Token: token + "\n"}, "no space"},
	} {
		address, err := test.door.plan()
		got := address.String()
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, test.want) {
			t.Errorf("%+v: got %q, want %q", test.door, got, test.want)
		}
	}
}

func TestWhomADoorLetsIn(t *testing.T) {
	guarded := Door{Address: "7071", Token: token, Hosts: []string{"box.test"}}.guard(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	for _, test := range []struct {
		host, origin, authorization string
		want                        int
	}{
		{"127.0.0.1:7071", "", "Bearer " + token, 200},
		{"[::1]:7071", "", "bearer " + token, 200},
		{"LocalHost.:7071", "", "Bearer " + token, 200},
		{"box.test", "https://box.test", "Bearer " + token, 200},
		{"127.0.0.1:7071", "", "", 401},
		{"127.0.0.1:7071", "", "Bearer " + token + "0", 401},
		{"127.0.0.1:7071", "", "Basic " + token, 401},
		{"", "", "Bearer " + token, 403},
		{"rebound.test:7071", "http://rebound.test:7071", "Bearer " + token, 403},
		{"localhost:7071", "http://localhost:3000", "Bearer " + token, 403},
		{"localhost:7071", "null", "Bearer " + token, 403},
	} {
		request, response := httptest.NewRequest(http.MethodPost, Route, nil), httptest.NewRecorder()
		request.Host, request.Header = test.host, http.Header{"Origin": {test.origin}, "Authorization": {test.authorization}}
		if guarded.ServeHTTP(response, request); response.Code != test.want {
			t.Errorf("%+v: got %d", test, response.Code)
		}
	}
}
