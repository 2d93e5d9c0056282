//! A CA that issues certificates, and clients that trust it.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use rcgen::SigningKey;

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
        self.sign(rcgen::CertificateParams::new([name.to_owned()]).unwrap())
    }

    /// For a client whom the API server takes for an administrator, until the start of that year.
    pub fn issue_to_administrator(&self, until_year: i32) -> Issued {
        let mut params = rcgen::CertificateParams::default();
        params.distinguished_name.push(rcgen::DnType::OrganizationName, "system:masters");
        params.not_after = rcgen::date_time_ymd(until_year, 1, 1);
        self.sign(params)
    }

    fn sign(&self, params: rcgen::CertificateParams) -> Issued {
        let key = rcgen::KeyPair::generate().unwrap();
        let leaf = params.signed_by(&key, &self.0).unwrap();
        Issued { certificate: leaf.pem(), key: key.serialize_pem() }
    }
}

pub fn https(trusted: &Authority, own: Option<&Issued>) -> reqwest::blocking::ClientBuilder {
    let trusted = reqwest::Certificate::from_pem(trusted.certificate().as_bytes()).unwrap();
    own.into_iter().fold(reqwest::blocking::Client::builder().no_proxy().tls_certs_only([trusted]), |client, own| {
        client.identity(reqwest::Identity::from_pem(format!("{}{}", own.key, own.certificate).as_bytes()).unwrap())
    })
}

/// Adds an ECDSA signature to `header.claims`.
pub fn sign_jwt(key: &rcgen::KeyPair, signed: &str) -> String {
    // DER has a sequence of two integers, and a JWT wants each in half of its signature.
    let der = key.sign(signed.as_bytes()).unwrap();
    let (r, rest) = der[4..].split_at(der[3].into());
    let zeros = vec![0; key.public_key_raw().len() / 2];
    let fixed = |integer: &[u8]| [&zeros[..], integer].concat().split_off(integer.len());
    format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode([fixed(r), fixed(&rest[2..])].concat()))
}
