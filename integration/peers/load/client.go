package main

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"os"
)

// A client keeps its connections open, speaks HTTP/1.1, and asks for no compression.
type client struct {
	url, token string
	transport  *http.Transport
}

func clientOf(url string) client {
	return client{url: url, transport: &http.Transport{MaxIdleConnsPerHost: 32, DisableCompression: true}}
}

// apiServer reads $KUBECONFIG, which is JSON with one cluster and one user.
func apiServer() client {
	var config struct {
		Clusters [1]struct {
			Cluster struct {
				Server string
				CA     []byte `json:"certificate-authority-data"`
			}
		}
		Users [1]struct{ User struct{ Token string } }
	}
	check(json.Unmarshal(must(os.ReadFile(os.Getenv("KUBECONFIG"))), &config))
	c, roots := clientOf(config.Clusters[0].Cluster.Server), x509.NewCertPool()
	roots.AppendCertsFromPEM(config.Clusters[0].Cluster.CA)
	c.token, c.transport.TLSClientConfig = config.Users[0].User.Token, &tls.Config{RootCAs: roots}
	return c
}

// open sends a request, with the media type of its body or, for a GET, of the answer that it wants.
func (c client) open(method, path, mediaType string, body []byte) io.ReadCloser {
	request := must(http.NewRequest(method, c.url+path, bytes.NewReader(body)))
	if method == http.MethodGet {
		request.Header.Set("Accept", mediaType)
	} else {
		request.Header.Set("Content-Type", mediaType)
	}
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response := must(c.transport.RoundTrip(request))
	if response.StatusCode >= 300 {
		log.Fatalf("%s %s: %s: %s", method, path, response.Status, must(io.ReadAll(response.Body)))
	}
	return response.Body
}

func (c client) call(method, path, mediaType string, body []byte) []byte {
	answer := c.open(method, path, mediaType, body)
	defer answer.Close()
	return must(io.ReadAll(answer))
}
