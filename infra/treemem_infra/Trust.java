// Copies the certificates of a PEM bundle into a Java trust store: java Trust.java BUNDLE STORE
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;

class Trust {
    public static void main(String[] files) throws Exception {
        var store = KeyStore.getInstance("JKS");
        store.load(null, null);
        try (var bundle = new FileInputStream(files[0])) {
            for (var certificate : CertificateFactory.getInstance("X.509").generateCertificates(bundle)) {
                store.setCertificateEntry("trusted" + store.size(), certificate);
            }
        }
        try (var out = new FileOutputStream(files[1])) {
            store.store(out, new char[0]);
        }
    }
}
