package fakeaws

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Session is a set of credentials that AssumeRole gave out.
type Session struct {
	Client, Role, Name string
	Token              string
	Expires            time.Time
}

var (
	roleARN     = regexp.MustCompile(`^arn:aws[a-z-]*:iam::\d{12}:role/.+$`)
	sessionName = regexp.MustCompile(`^[\w+=,.@-]{2,64}$`)
)

// Sessions returns the assumed roles, oldest first.
func (s *Server) Sessions() []Session {
	s.mu.Lock()
	defer s.mu.Unlock()
	var sessions []Session
	for _, key := range slices.Sorted(maps.Keys(s.sessions)) {
		sessions = append(sessions, s.sessions[key])
	}
	return sessions
}

// identify names the call's client and role, and refuses a bad session.
func (s *Server) identify(call *Call, accessKey string) *apiError {
	session, assumed := s.sessions[accessKey]
	if !assumed {
		call.Client, _ = url.QueryUnescape(strings.TrimPrefix(accessKey, accessKeyPrefix))
		if accessKey == "" {
			return Fault{Fail: Denied}.refusal(call.Service)
		}
		return nil
	}
	call.Client, call.Role = session.Client, session.Role
	switch {
	case call.Header.Get("X-Amz-Security-Token") != session.Token:
		return invalid("InvalidToken", "The security token included in the request is invalid.")
	case time.Now().Before(session.Expires):
		return nil
	case call.Service == S3 || call.Service == STS:
		return invalid("ExpiredToken", "The provided token has expired.")
	}
	return invalid("ExpiredTokenException", "The security token included in the request is expired")
}

func (s *Server) readSTS(r *http.Request) (*exchange, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	form, err := url.ParseQuery(string(body))
	if err != nil {
		return nil, err
	}
	x := &exchange{call: &Call{Service: STS, Operation: form.Get("Action"), Key: form.Get("RoleArn")}}
	x.encodeError = func(e *apiError) reply {
		return xmlReply(e.status, "ErrorResponse", struct {
			Code    string `xml:"Error>Code"`
			Message string `xml:"Error>Message"`
		}{e.code, e.message})
	}
	x.apply = func(Fault) (reply, *apiError) {
		switch x.call.Operation {
		case "AssumeRole":
			return s.assumeRole(x.call.Client, form)
		case "GetCallerIdentity":
			return xmlReply(http.StatusOK, "GetCallerIdentityResponse", struct {
				Account string `xml:"GetCallerIdentityResult>Account"`
			}{Account}), nil
		}
		return reply{}, notImplemented("sts:" + x.call.Operation)
	}
	return x, nil
}

func (s *Server) assumeRole(client string, form url.Values) (reply, *apiError) {
	session := Session{Client: client, Role: form.Get("RoleArn"), Name: form.Get("RoleSessionName")}
	seconds, _ := strconv.Atoi(cmp.Or(form.Get("DurationSeconds"), "3600"))
	switch {
	case !roleARN.MatchString(session.Role):
		return reply{}, invalid("ValidationError", "%s is invalid", session.Role)
	case !sessionName.MatchString(session.Name):
		return reply{}, invalid("ValidationError", "roleSessionName must match %s", sessionName)
	case seconds < 900 || seconds > 43200:
		return reply{}, invalid("ValidationError", "durationSeconds must be from 900 to 43200")
	}
	accessKey := fmt.Sprintf("ASIA%016d", s.tick())
	session.Token = "fakeaws-session-token-" + accessKey
	session.Expires = time.Now().Add(cmp.Or(s.options.CredentialLifetime, time.Duration(seconds)*time.Second)).UTC()
	s.sessions[accessKey] = session

	type credentials struct {
		AccessKeyID                   string `xml:"AccessKeyId"`
		SecretAccessKey, SessionToken string
		Expiration                    time.Time
	}
	return xmlReply(http.StatusOK, "AssumeRoleResponse", struct {
		Credentials credentials `xml:"AssumeRoleResult>Credentials"`
		ARN         string      `xml:"AssumeRoleResult>AssumedRoleUser>Arn"`
	}{credentials{accessKey, SecretKey, session.Token, session.Expires}, session.Role + "/" + session.Name}), nil
}

func xmlReply[T any](status int, root string, document T) reply {
	var body strings.Builder
	if err := xml.NewEncoder(&body).EncodeElement(document, xml.StartElement{Name: xml.Name{Local: root}}); err != nil {
		panic(err) // the documents are this package's own types
	}
	return reply{status, http.Header{"Content-Type": {"application/xml"}}, []byte(body.String())}
}
