//! A party's TLS identity: a self-signed certificate, which its peers pin, and its private key.

use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier;
use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use zeroize::Zeroizing;

use crate::Error;

/// The name in every certificate. A party is known by its whole certificate, not by this.
pub(crate) const NAME: &str = "quorate";

/// A certificate and its private key, in PEM.
#[derive(Clone)]
pub struct Identity {
    /// The public certificate.
    pub certificate: String,
    /// The private key.
    pub key: Zeroizing<String>,
}

fn unusable(error: impl ToString) -> Error {
    Error::Credentials(error.to_string())
}

impl Identity {
    /// A new Ed25519 key and its certificate.
    pub fn generate() -> Result<Self, Error> {
        let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ED25519).map_err(unusable)?;
        let mut parameters = rcgen::CertificateParams::new([NAME.to_owned()]).map_err(unusable)?;
        parameters
            .distinguished_name
            .push(rcgen::DnType::CommonName, NAME);
        let certificate = parameters.self_signed(&key).map_err(unusable)?.pem();
        Ok(Self {
            certificate,
            key: Zeroizing::new(key.serialize_pem()),
        })
    }

    /// Whether `text` is a certificate in PEM, as a caller could show one.
    pub fn is_certificate(text: &str) -> bool {
        parse(text).is_ok_and(|certificate| roots(&[certificate]).is_ok())
    }

    /// The Ed25519 signature of a `statement`, which must not start as the messages of a handshake do, with spaces.
    pub fn sign(&self, statement: &[u8]) -> Result<Vec<u8>, Error> {
        let key = provider()
            .key_provider
            .load_private_key(self.private_key()?)
            .map_err(unusable)?;
        let signer = key.choose_scheme(&[rustls::SignatureScheme::ED25519]);
        signer
            .ok_or_else(|| unusable("the private key is not Ed25519"))?
            .sign(statement)
            .map_err(unusable)
    }

    /// Whether the holder of `certificate` has made this `signature` of a `statement`.
    pub fn has_signed(certificate: &str, statement: &[u8], signature: &[u8]) -> bool {
        parse(certificate).is_ok_and(|certificate| {
            webpki::EndEntityCert::try_from(&certificate).is_ok_and(|signer| {
                signer
                    .verify_signature(webpki::ring::ED25519, statement, signature)
                    .is_ok()
            })
        })
    }

    /// Settings to call the holder of `server`, and nobody else.
    pub(crate) fn client(&self, server: &CertificateDer) -> Result<Arc<ClientConfig>, Error> {
        let verifier = WebPkiServerVerifier::builder_with_provider(
            roots(std::slice::from_ref(server))?.into(),
            provider(),
        );
        self.client_with(verifier.build().map_err(unusable)?)
    }

    pub(crate) fn client_with(
        &self,
        verifier: Arc<dyn ServerCertVerifier>,
    ) -> Result<Arc<ClientConfig>, Error> {
        let config = ClientConfig::builder_with_provider(provider())
            .with_protocol_versions(&[&rustls::version::TLS13])
            .map_err(unusable)?
            .dangerous()
            .with_custom_certificate_verifier(verifier)
            .with_client_auth_cert(vec![parse(&self.certificate)?], self.private_key()?);
        config.map(Arc::new).map_err(unusable)
    }

    /// Settings to be called by the holders of `clients`, and nobody else.
    pub(crate) fn server(&self, clients: &[CertificateDer]) -> Result<Arc<ServerConfig>, Error> {
        let verifier =
            WebPkiClientVerifier::builder_with_provider(roots(clients)?.into(), provider());
        self.server_with(verifier.build().map_err(unusable)?)
    }

    pub(crate) fn server_with(
        &self,
        verifier: Arc<dyn ClientCertVerifier>,
    ) -> Result<Arc<ServerConfig>, Error> {
        let mut config = ServerConfig::builder_with_provider(provider())
            .with_protocol_versions(&[&rustls::version::TLS13])
            .map_err(unusable)?
            .with_client_cert_verifier(verifier)
            .with_single_cert(vec![parse(&self.certificate)?], self.private_key()?)
            .map_err(unusable)?;
        config.send_tls13_tickets = 0;
        Ok(Arc::new(config))
    }

    fn private_key(&self) -> Result<PrivateKeyDer<'static>, Error> {
        // The parser's own errors quote their input.
        PrivateKeyDer::from_pem_slice(self.key.as_bytes())
            .map_err(|_| unusable("the private key is not PEM"))
    }
}

pub(crate) fn parse(certificate: &str) -> Result<CertificateDer<'static>, Error> {
    CertificateDer::from_pem_slice(certificate.as_bytes()).map_err(unusable)
}

fn roots(certificates: &[CertificateDer]) -> Result<RootCertStore, Error> {
    let mut roots = RootCertStore::empty();
    for certificate in certificates {
        roots.add(certificate.clone()).map_err(unusable)?;
    }
    Ok(roots)
}

/// The cryptography of every TLS connection.
#[allow(
    deprecated,
    reason = "it has no post-quantum key exchange, and the keys kept here are classical too"
)]
pub fn provider() -> Arc<CryptoProvider> {
    let cipher_suites = vec![ring::cipher_suite::TLS13_AES_128_GCM_SHA256];
    Arc::new(CryptoProvider {
        cipher_suites,
        ..ring::default_provider()
    })
}
