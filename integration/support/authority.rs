//! A CA that issues certificates, and clients that trust it.

pub struct Authority(rcgen::CertifiedIssuer<'static, rcgen::KeyPair>);

/// In PEM.
pub struct Issued {
    pub certificate: String,
    pub key: String,
}

impl Authority {
    pub fn new() -> Self {
        let mut params = rcgen::CertificateParams::default();
        params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        params.distinguished_name.push(rcgen::DnType::CommonName, "test-ca");
        Self(rcgen::CertifiedIssuer::self_signed(params, rcgen::KeyPair::generate().unwrap()).unwrap())
    }

    pub fn certificate(&self) -> String {
        self.0.pem()
    }

    pub fn issue(&self, name: &str) -> Issued {
        let key = rcgen::KeyPair::generate().unwrap();
        let leaf = rcgen::CertificateParams::new([name.to_owned()]).unwrap().signed_by(&key, &self.0).unwrap();
        Issued { certificate: leaf.pem(), key: key.serialize_pem() }
    }
}

pub fn https(trusted: &Authority, own: Option<&Issued>) -> reqwest::blocking::ClientBuilder {
    let trusted = reqwest::Certificate::from_pem(trusted.certificate().as_bytes()).unwrap();
    own.into_iter().fold(reqwest::blocking::Client::builder().no_proxy().tls_certs_only([trusted]), |client, own| {
        client.identity(reqwest::Identity::from_pem(format!("{}{}", own.key, own.certificate).as_bytes()).unwrap())
    })
}
