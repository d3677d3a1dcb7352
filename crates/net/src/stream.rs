//! One blocking TLS connection, for a server whose callers are known only once they have called.
//!
//! The handshake proves that the other end holds the key of the certificate that it shows. Whether that
//! certificate is the right one is decided by comparing it whole, before anything is believed or any secret is sent.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{
    ClientConnection, Connection, DigitallySignedStruct, DistinguishedName, ServerConnection,
    SignatureScheme,
};

use crate::connect::handshake;
use crate::identity::{NAME, parse, provider};
use crate::link::Link;
use crate::{Error, Identity, Mesh};

/// A connection whose other end has shown a certificate.
pub struct Stream {
    tls: Connection,
    socket: TcpStream,
    address: SocketAddr,
    deadline: Instant,
}

impl Stream {
    /// Calls `address`, which must show one of `certificates`. Any other is [`ErrorKind::PermissionDenied`].
    pub fn dial(
        identity: &Identity,
        address: &str,
        certificates: &[&str],
        timeout: Duration,
    ) -> io::Result<Self> {
        let stream = Self::dial_anyone(identity, address, timeout)?;
        if !certificates
            .iter()
            .any(|certificate| stream.shows(certificate))
        {
            return Err(io::Error::new(
                ErrorKind::PermissionDenied,
                "it shows another certificate",
            ));
        }
        Ok(stream)
    }

    /// Calls whoever is at `address`. Ask what it [`shows`](Self::shows) before trusting it with anything.
    pub fn dial_anyone(identity: &Identity, address: &str, timeout: Duration) -> io::Result<Self> {
        let mut socket = Err(io::Error::other("the name has no address"));
        for address in address.to_socket_addrs()? {
            socket = socket.or_else(|_| TcpStream::connect_timeout(&address, timeout));
        }
        let config = identity
            .client_with(Possession::new())
            .map_err(io::Error::other)?;
        let tls = ClientConnection::new(config, NAME.try_into().map_err(io::Error::other)?);
        Self::new(tls.map_err(io::Error::other)?.into(), socket?, timeout)
    }

    /// Answers a call from anyone. Ask what it [`shows`](Self::shows) before reading from it.
    pub fn accept(identity: &Identity, socket: TcpStream, timeout: Duration) -> io::Result<Self> {
        let config = identity
            .server_with(Possession::new())
            .map_err(io::Error::other)?;
        Self::new(
            ServerConnection::new(config)
                .map_err(io::Error::other)?
                .into(),
            socket,
            timeout,
        )
    }

    fn new(tls: Connection, socket: TcpStream, timeout: Duration) -> io::Result<Self> {
        let address = socket.peer_addr()?;
        let (tls, socket) = handshake(tls, socket, timeout)?;
        Ok(Self {
            address,
            tls,
            socket,
            deadline: Instant::now() + timeout,
        })
    }

    /// Whether the other end has this certificate, in PEM.
    pub fn shows(&self, certificate: &str) -> bool {
        parse(certificate).is_ok_and(|certificate| self.certificate() == Some(&certificate))
    }

    /// The certificate of the other end, in DER.
    pub fn certificate(&self) -> Option<&[u8]> {
        Some(self.tls.peer_certificates()?.first()?)
    }

    /// The address of the other end.
    pub fn address(&self) -> SocketAddr {
        SocketAddr::new(self.address.ip().to_canonical(), self.address.port())
    }

    /// Gives the coming reads and writes so long, all together. Trickling bytes gains no time.
    pub fn allow(&mut self, time: Duration) -> &mut Self {
        self.deadline = Instant::now() + time;
        self
    }

    /// Fails a write once earlier bytes have gone unacknowledged for `time`, as they do if the other host has vanished. Other
    /// systems than Linux choose that time themselves.
    pub fn give_up_after(&self, time: Duration) -> io::Result<()> {
        let _millis = u32::try_from(time.as_millis()).unwrap_or(u32::MAX);
        #[cfg(target_os = "linux")]
        rustix::net::sockopt::set_tcp_user_timeout(&self.socket, _millis)?;
        Ok(())
    }

    fn time_left(&self) -> io::Result<Option<Duration>> {
        let left = self.deadline.saturating_duration_since(Instant::now());
        if left.is_zero() {
            Err(ErrorKind::TimedOut.into())
        } else {
            Ok(Some(left))
        }
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.tls.reader().read(buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    self.socket.set_read_timeout(self.time_left()?)?;
                    self.tls.read_tls(&mut self.socket)?;
                    self.tls.process_new_packets().map_err(io::Error::other)?;
                }
                result => return result,
            }
        }
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let len = self.tls.writer().write(bytes)?;
        while self.tls.wants_write() {
            self.socket.set_write_timeout(self.time_left()?)?;
            match self.tls.write_tls(&mut self.socket) {
                Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error),
                _ => {}
            }
        }
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Mesh {
    /// The mesh of party `me`, from its connections to all the others, in their order.
    pub fn over(me: usize, streams: Vec<Stream>, timeout: Duration) -> Result<Self, Error> {
        let mut links = Vec::new();
        for (index, Stream { tls, socket, .. }) in streams.into_iter().enumerate() {
            let party = index + usize::from(index >= me);
            let link = Link::new(party, tls, socket, timeout);
            links.push(link.map_err(|error| Link::failure(party, &error))?);
        }
        Ok(Self::new(me, links, timeout))
    }
}

/// Takes any certificate, and checks the handshake's signature under its key.
#[derive(Debug)]
struct Possession(WebPkiSupportedAlgorithms);

impl Possession {
    fn new() -> Arc<Self> {
        Arc::new(Self(provider().signature_verification_algorithms))
    }
}

type Checked = Result<HandshakeSignatureValid, rustls::Error>;

/// The methods that both kinds of verifier have.
macro_rules! signatures {
    () => {
        fn verify_tls12_signature(
            &self,
            message: &[u8],
            shown: &CertificateDer,
            signed: &DigitallySignedStruct,
        ) -> Checked {
            verify_tls12_signature(message, shown, signed, &self.0)
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            shown: &CertificateDer,
            signed: &DigitallySignedStruct,
        ) -> Checked {
            verify_tls13_signature(message, shown, signed, &self.0)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            self.0.supported_schemes()
        }
    };
}

impl ServerCertVerifier for Possession {
    signatures!();

    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }
}

impl ClientCertVerifier for Possession {
    signatures!();

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: UnixTime,
    ) -> Result<ClientCertVerified, rustls::Error> {
        Ok(ClientCertVerified::assertion())
    }
}
